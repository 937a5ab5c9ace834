"""Markdown tables, printed as their rows come."""


def heading(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def percent(part, whole, digits=1):
    return f"{100 * part / whole:.{digits}f}%" if whole else "-"


def ratio(part, whole):
    return f"{part / whole:.2f}" if whole > 0 else "-"


def mib(size):
    return f"{size / 2**20:.1f}"
