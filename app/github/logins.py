"""Account names as people write them in settings."""


def same_login(login: str, names: tuple[str, ...]) -> bool:
    def plain(name: str) -> str:
        return name.lower().removeprefix("@").removesuffix("[bot]")

    return plain(login) in map(plain, names)
