"""Word documents."""

import io

import mammoth

from twinrank.ingest.readers.base import File, Reading
from twinrank.ingest.readers.fields import document_from
from twinrank.ingest.readers.html import to_markdown
from twinrank.ingest.readers.markdown import opening_heading
from twinrank.ingest.readers.word_visibility import without_hidden_text
from twinrank.text.office import check_package

_STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name='Code'] => pre:separator('\\n')
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
"""


def read(file: File) -> Reading:
    check_package(file.data)
    omitted: set[str] = set()
    converted = mammoth.convert_to_html(
        io.BytesIO(without_hidden_text(file.data, omitted)),
        style_map=_STYLES,
        convert_image=mammoth.images.img_element(lambda _: {"src": "image"}),
    )
    text = to_markdown(converted.value, omitted)
    return Reading([document_from({}, file.defaults(opening_heading(text), text))], omitted=omitted)
