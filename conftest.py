pytest_plugins = ["enginegate.plugin"]
