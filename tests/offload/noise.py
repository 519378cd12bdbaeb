import random
import string


def noise(length, seed=0):
    """Text that hardly compresses."""
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))
