"""Text files that are read in several blocks, though they have few rows and so parse quickly."""

HEAD_BYTES = 1 << 20


def padded(text):
    """Add spaces to the end of lines 2 to 101, so that the first block ends at about line 130."""
    lines = text.split("\n")
    spaces = " " * ((HEAD_BYTES - len("\n".join(lines[:150]))) // 100)
    lines[1:101] = [line + spaces for line in lines[1:101]]
    return "\n".join(lines)
