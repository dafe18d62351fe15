"""The viewer, in a notebook."""

import html

from . import _native

# A notebook is saved with its outputs, and a larger one is slow to open.
_MOST_BYTES_EMBEDDED = 16 << 20


class View:
    """The viewer on one run. A notebook shows it in a frame, and anywhere else a browser can open its `url`."""

    __module__ = "spanwise"

    def __init__(self, site: _native.Site, height: int, embed: bool | None) -> None:
        self._site = site
        self._height = int(height)
        self._server: _native.Server | None = None
        is_embedded = site.data_bytes() <= _MOST_BYTES_EMBEDDED if embed is None else embed
        self._page = site.page() if is_embedded else None

    @property
    def url(self) -> str:
        """Its address on this machine's loopback. It is served from now until `close`, or until Python ends."""
        self._server = self._server or self._site.serve()
        return self._server.url

    def close(self) -> None:
        """Stops serving, if it is being served."""
        if self._server:
            self._server.stop()
        self._server = None

    def __repr__(self) -> str:
        if self._server:
            return f"<spanwise.View at {self.url}>"
        return "<spanwise.View: show it in a notebook, or open its `url` in a browser>"

    def _repr_html_(self) -> str:
        frame = f'<iframe title="spanwise" style="width: 100%; height: {self._height}px; border: 0"'
        if self._page:
            return f'{frame} srcdoc="{html.escape(self._page)}"></iframe>'
        return (
            f'{frame} src="{self.url}"></iframe><p>The kernel serves this at '
            f'<a href="{self.url}" target="_blank">{self.url}</a>. If it runs on another machine, forward that port.</p>'
        )
