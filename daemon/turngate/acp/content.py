"""Content blocks, in both directions."""

import re
from typing import get_args
from urllib.parse import unquote, urlsplit

from acp import schema as s
from turngate_protocol.base import Json
from turngate_protocol.content import Block, FileBlock, ImageBlock, TextBlock
from turngate_protocol.errors import Code, TurngateError

IMAGE_TYPES = get_args(ImageBlock.model_fields["media_type"].annotation)


def from_prompt(block: object) -> Block:
    match block:
        case s.TextContent():
            return TextBlock(text=block.text)
        case s.ImageContent():
            return _image(block.mime_type, block.data)
        case s.ResourceLink():
            return _link(block.uri)
        case s.EmbeddedResource(resource=s.TextResourceContents() as resource):
            return TextBlock(text=f"The user attached {resource.uri}:\n{fenced(resource.text)}")
        case s.EmbeddedResource(resource=s.BlobResourceContents() as blob):
            if blob.mime_type in IMAGE_TYPES:
                return _image(blob.mime_type, blob.blob)
            return TextBlock(text=f"[{blob.uri} is not attached: it is not text or an image.]")
    raise TurngateError(Code.INVALID_PARAMS, "A prompt holds text, images, resources and links.")


def _image(media_type: str | None, data: str) -> ImageBlock:
    if media_type not in IMAGE_TYPES:
        problem = f"An image is one of {', '.join(IMAGE_TYPES)}, not {media_type}."
        raise TurngateError(Code.INVALID_PARAMS, problem)
    return ImageBlock.model_validate({"media_type": media_type, "data": data})


def _link(uri: str) -> Block:
    if not uri.startswith(("file:///", "file://localhost/")):
        return TextBlock(text=uri)
    parts = urlsplit(uri)
    if lines := re.fullmatch(r"L([1-9]\d{0,8})(?:[:-]L?([1-9]\d{0,8}))?", parts.fragment):
        first, last = int(lines[1]), int(lines[2] or lines[1])
        return FileBlock(path=unquote(parts.path), start_line=first, end_line=last)
    return FileBlock(path=unquote(parts.path))


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def tool_text(text: str) -> Json:
    """Editors render Markdown, and what a file or a command says must stay text."""
    return {"type": "content", "content": text_block(fenced(text))}


def tool_diff(path: str, old: str | None, new: str) -> Json:
    return {"type": "diff", "path": path, "oldText": old, "newText": new}


def fenced(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`{3,}", text)), default=2) + 1)
    body = text.removesuffix("\n")
    return f"{fence}\n{body}\n{fence}"
