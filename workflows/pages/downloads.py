"""Sending a file. It is never shown in place, since a browser would run an uploaded page."""

from django.http import FileResponse

from workflows.reading.files import Download


def attachment(download: Download) -> FileResponse:
    return FileResponse(
        download.content,
        as_attachment=True,
        filename=download.name,
        content_type="application/octet-stream",
        headers={"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"},
    )
