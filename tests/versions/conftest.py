from tests.language.conftest import folder

__all__ = ["folder"]
