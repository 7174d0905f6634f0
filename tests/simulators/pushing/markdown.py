"""What a chat's client makes of Markdown."""

from markdown_it import MarkdownIt

_parser = MarkdownIt("commonmark").enable(["strikethrough", "table"])


def shown(markdown):
    """Its text. Fails on what must never reach a client: a tag, a picture or an open fence."""
    blocks, lines, marker = [], markdown.split("\n"), ""
    for token in _parser.parse(markdown):
        assert token.type != "html_block", f"HTML in {markdown!r}"
        if token.type == "fence":
            start, end = token.map
            assert end - start > 1, "an open fence"
            assert lines[end - 1].startswith(token.markup), "an open fence"
        if token.type == "list_item_open":
            marker += f"{token.info}{token.markup} "
        elif token.type in ("fence", "code_block", "inline", "list_item_close"):
            text = "".join(map(_inline, token.children)) if token.children else token.content
            blocks.append((marker + text).removesuffix("\n"))
            marker = ""
    return "\n\n".join(filter(None, blocks))


def _inline(token):
    assert token.type not in ("html_inline", "image"), f"{token.content!r} is read as markup"
    return {"hardbreak": "\n", "softbreak": " "}.get(token.type, token.content)
