"""Small files in each binary format, built from their parts."""

import io
import zipfile

_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def pdf(*pages, trailer="", page_keys=""):
    """Each page is a list of (font size, line), or its content stream."""
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for lines in pages:
        stream = lines
        if not isinstance(lines, str):
            text = "".join(f"/F {size} Tf 0 -30 Td ({line}) Tj " for size, line in lines)
            stream = f"BT 50 750 Td {text}ET"
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
        page = f"/Contents {len(objects)} 0 R/Resources<</Font<</F 3 0 R>>>>/MediaBox[0 0 600 800]"
        objects.append(f"<</Type/Page/Parent 2 0 R{page}{page_keys}>>")
    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF".encode()


def package(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return archive.getvalue()


def docx(body, styles=""):
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    return package(
        {
            "word/document.xml": f"<w:document {namespace}><w:body>{body}</w:body></w:document>",
            "word/styles.xml": f"<w:styles {namespace}>{styles}</w:styles>",
        }
    )


def paragraph(text, style=None):
    styled = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{styled}<w:r><w:t>{text}</w:t></w:r></w:p>"


def xlsx(rows, merged="", hidden_rows=(), hidden_columns=(), styles="", after=""):
    """Hidden rows and columns are counted from 1. A cell is a value, XML, or (value, style)."""

    def cell(content):
        value, style = content if isinstance(content, tuple) else (content, 0)
        if not isinstance(value, str):
            return f'<c s="{style}"><v>{value}</v></c>'
        if value.startswith("<c"):
            return value
        return f'<c s="{style}" t="inlineStr"><is><t>{value}</t></is></c>'

    data = "".join(
        f'<row hidden="{int(n in hidden_rows)}">{"".join(map(cell, row))}</row>'
        for n, row in enumerate(rows, 1)
    )
    columns = "".join(f'<col min="{n}" max="{n}" hidden="true"/>' for n in hidden_columns)
    sheet = f"<cols>{columns}</cols><sheetData>{data}</sheetData>"
    merges = f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>' if merged else ""
    sheets = '<sheets><sheet name="FAQ" sheetId="1" r:id="r"/></sheets>'
    link = '<Relationships><Relationship Id="r" Type="{}" Target="{}"/></Relationships>'
    return package(
        {
            "_rels/.rels": link.format(f"{_RELATIONS}/officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": f'<workbook xmlns:r="{_RELATIONS}">{sheets}</workbook>',
            "xl/_rels/workbook.xml.rels": link.format(
                f"{_RELATIONS}/worksheet", "worksheets/s.xml"
            ),
            "xl/worksheets/s.xml": f"<worksheet>{sheet}{merges}{after}</worksheet>",
            "xl/styles.xml": f"<styleSheet>{styles}</styleSheet>",
        }
    )
