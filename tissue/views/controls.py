"""The window's controls, as lines of a sheet."""

from collections.abc import Callable

from tissue.views.colors import INK
from tissue.views.look import AXES, CUTS, colorings
from tissue.views.player import Player
from tissue.views.scene import Scene
from tissue.views.sheet import Sheet, number


def write_controls(
    sheet: Sheet,
    player: Player,
    scene: Scene,
    playing: bool,
    play: Callable[[], None],
    cut: Callable[[str], None],
) -> None:
    look, frame, last = player.look, player.frame, len(player.paths) - 1
    sheet.line(scene.title, 26, INK, bold=True)
    sheet.line(scene.caption[0] + " · still running" * player.live)
    sheet.y += 8
    sheet.button("play", "❚❚" if playing else "▶", play)

    def seek(share: float) -> None:
        player.number = round(share * (len(player.paths) - 1))

    sheet.slider("time", player.number / max(last, 1), f"{frame.time_h:,g} h", seek, left=46)
    sheet.legend(scene, lambda name: setattr(player, "look", player.look.toggled(name)))
    sheet.heading("Color by")
    sheet.chips("color", colorings(frame), look.color, lambda name: player.change(color=name))
    if min(frame.shape) > 1:
        sheet.heading("Cut")
        sheet.chips("cut", CUTS, look.cut, cut)
        if look.cut in AXES:
            at, half = player.plane()
            sheet.slider(
                "at", (at / half + 1) / 2, f"{at:g} µm", lambda s: player.change(at=(2 * s - 1) * half)
            )
    if frame.field_names:
        _write_field(sheet, player)


def _write_field(sheet: Sheet, player: Player) -> None:
    field, level = player.look.field, player.look.level
    sheet.heading("Field")
    sheet.chips(
        "field",
        ["(none)", *player.frame.field_names],
        field or "(none)",
        lambda name: player.choose_field(None if name == "(none)" else name, surface=level is not None),
    )
    if field:
        modes = ["slice", "isosurface"]
        sheet.chips(
            "as",
            modes,
            modes[level is not None],
            lambda it: player.choose_field(field, surface=it != "slice"),
        )
    if field and level is not None:
        low, high = player.composer.limits(field)
        share = (level - low) / (high - low or 1)
        sheet.slider("level", share, number(level), lambda s: player.change(level=low + s * (high - low)))
