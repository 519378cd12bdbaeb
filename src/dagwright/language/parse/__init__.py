"""Files become nodes that know their position: discovery, YAML, variables, defaults and `for_each`."""
