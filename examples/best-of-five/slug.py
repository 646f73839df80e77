"""Makes the part of a URL that names an article."""


def slug(title: str) -> str:
    return title.lower().replace(" ", "-")
