"""A server's result, as blocks that every model can be given."""

import base64
import json
from collections.abc import Callable

import mcp_types as types

from turngate.api import Block, ImageBlock, Result, TextBlock
from turngate_plugins.tools.read import MAX_IMAGE_BYTES, image_type


def convert(result: types.CallToolResult, clean: Callable[[str], str]) -> Result:
    parts = [_part(each) for each in result.content]
    # A server should repeat its structured result as content, and most do.
    if result.structured_content is not None and not any(parts):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    parts = [part for part in parts if part] or ["(no output)"]
    if result.is_error:
        parts[:1] = [f"Error: {parts[0]}"] if isinstance(parts[0], str) else ["Error:", parts[0]]
    blocks: list[Block] = [
        TextBlock(text=clean(part)) if isinstance(part, str) else part for part in parts
    ]
    return Result(blocks, is_error=bool(result.is_error))


def _part(content: types.ContentBlock) -> str | ImageBlock:
    match content:
        case types.TextContent():
            return content.text
        case types.ImageContent():
            return _image(content.data) or "[An image is left out: too large, or of no known type.]"
        case types.ResourceLink():
            return f"[Resource {content.name}: {content.uri}] {content.description or ''}".strip()
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[Resource {resource.uri}]\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            return _image(blob.blob) or f"[Resource {blob.uri} is left out: it is binary.]"
    return f"[Content of type {content.type} is left out.]"


def _image(encoded: str) -> ImageBlock | None:
    """Judged by its bytes: one that a provider refuses would fail every later request too."""
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return None
    if len(data) > MAX_IMAGE_BYTES or not (media_type := image_type(data[:16])):
        return None
    return ImageBlock(media_type=media_type, data=base64.b64encode(data).decode())
