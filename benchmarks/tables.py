"""Lines of Markdown tables."""


def line(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def header(*titles: str) -> str:
    return line(*titles) + "\n" + "|---" * len(titles) + "|"
