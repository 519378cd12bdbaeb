# yaml-language-server: $schema=../../dagwright.schema.json
default_args: {owner: analysts}
