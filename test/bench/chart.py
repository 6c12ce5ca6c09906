"""The ratios that have targets, as bars on a logarithmic scale."""

import math
from collections.abc import Sequence
from xml.sax.saxutils import escape

from cluster import Json

_LEFT, _WIDTH, _TOP, _ROW = 470, 380, 50, 20
_TICKS = (0.01, 0.03, 0.1, 0.3, 1, 3)
# These have no stock program for a peer.
_LEFT_OUT = ("placement", "idle", "executors", "growth", "churn", "roll", "overlay", "policies")


def _x(cost: float) -> int:
    least, most = _TICKS[0], _TICKS[-1]
    share = math.log(min(max(cost, least), most) / least) / math.log(most / least)
    return round(_LEFT + _WIDTH * share)


def _text(x: int, y: int, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def _bar(figure: Json, y: int) -> str:
    power = -1 if figure["moreIsBetter"] else 1
    cost = figure["ratio"] ** power
    left, right = sorted((_x(cost), _x(1)))
    colour = "#2b7bba" if figure["met"] else "#d9702b"
    return "".join([
        _text(_LEFT - 10, y + 11, f"{figure['measure']} / {figure['peer']['name']}", "end"),
        f'<rect x="{left}" y="{y}" width="{max(right - left, 1)}" height="13" fill="{colour}"/>',
        f'<path d="M{_x(figure["target"] ** power)} {y - 2}v17" stroke="#000" stroke-width="2"/>',
        _text(_LEFT + _WIDTH + 10, y + 11, f"{cost:.3g}{'' if figure['met'] else ', missed'}",
              "start")])


def chart(figures: Sequence[Json]) -> str:
    shown = [each for each in figures if each["target"] and each["benchmark"] not in _LEFT_OUT]
    width, height = _LEFT + _WIDTH + 100, _TOP + _ROW * len(shown) + 10
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        _text(width // 2, 16, "Minion's cost as a share of its peer's; a rate is inverted. "
              "The mark is the target.", "middle"),
        *(f'<path d="M{_x(tick)} {_TOP - 6}V{height - 8}" stroke="#ccc"/>'
          + _text(_x(tick), _TOP - 10, f"{tick:g}", "middle") for tick in _TICKS),
        *(_bar(figure, _TOP + _ROW * row) for row, figure in enumerate(shown)), "</svg>\n"])
