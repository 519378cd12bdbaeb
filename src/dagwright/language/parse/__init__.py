"""Files become nodes that know their place: discovery, YAML, variables, defaults and `for_each`."""
