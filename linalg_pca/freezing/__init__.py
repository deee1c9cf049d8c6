"""The hook for PyInstaller, which finds this folder through an entry point in pyproject.toml."""


def hook_folders() -> list[str]:
    return list(__path__)
