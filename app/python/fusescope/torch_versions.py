"""Which releases of torch have been tested. Whatever differs between them belongs here."""

TESTED = ("2.10", "2.11", "2.16")


def untested_warning(version: str) -> str | None:
    if ".".join(version.split(".")[:2]) in TESTED:
        return None
    return f"torch {version} is untested: {', '.join(TESTED)} are. If capture fails, install one of those."
