"""Pictures and movies. Run as a program, with a run folder as its argument, it draws `tissue.png`."""

import itertools
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageDraw

from tissue.files import replacing
from tissue.results.run import Run
from tissue.views.colors import INK, MUTED
from tissue.views.composer import Composer
from tissue.views.look import Look, label, tissue_types
from tissue.views.scene import Scene
from tissue.views.sheet import WIDTH, Sheet, font
from tissue.views.stage import Stage

STILL, MOVIE, PANEL = (1100, 1000), (880, 800), (440, 400)
FRAMES_PER_SECOND = 6


def _legend(scene: Scene, height: int, um_per_pixel: float, *, titled: bool = True) -> Image.Image:
    """It is as wide as 0.4 of the height of a still. A long one is set smaller."""

    def write(zoom: float, top: float) -> Sheet:
        sheet = Sheet(height, zoom, top)
        if titled:
            sheet.line(scene.title, 32, INK, bold=True)
        for line in scene.caption:
            sheet.line(line, 14)
        sheet.legend(scene)
        sheet.y += 14
        sheet.ruler(um_per_pixel)
        return sheet

    zoom = min(height, STILL[1]) / 800
    sheet, page = write(zoom, 90), Image.new("RGB", (round(WIDTH * zoom), height), "white")
    if sheet.y * zoom > height:
        sheet = write(min(zoom, height / (sheet.y - 70)), 10)
    page.paste(sheet.image)
    return page


def _beside(left: Image.Image, right: Image.Image) -> Image.Image:
    both = Image.new("RGB", (left.width + right.width, left.height))
    both.paste(left)
    both.paste(right, (left.width, 0))
    return both


class Camera:
    """It draws `fineness` times larger and scales down, which smooths the edges."""

    def __init__(self, run: Run, size: tuple[int, int], fineness: int) -> None:
        self._run, self._fineness, self._composer = run, fineness, Composer(run)
        self._stage = Stage(run.frame().shape, (size[0] * fineness, size[1] * fineness))

    def shoot(self, path: Path, look: Look) -> tuple[Image.Image, Scene, float]:
        """The image of a frame, its scene, and its µm per pixel."""
        self._stage.aim(look.cut)
        scene = self._composer.compose(self._run.read_frame(path), look, self._stage.toward)
        self._stage.show(scene)
        scale = self._stage.sites_per_pixel * self._fineness * scene.frame.spacing_um
        return self._stage.image().reduce(self._fineness), scene, scale

    def picture(self, path: Path, look: Look) -> Image.Image:
        image, scene, scale = self.shoot(path, look)
        return _beside(image, _legend(scene, image.height, scale))

    def close(self) -> None:
        self._stage.plotter.close()


def save_still(run: Run, look: Look, number: int, path: Path, fineness: int = 2) -> None:
    with closing(Camera(run, STILL, fineness)) as camera, replacing(path) as draft:
        camera.picture(run.frame_paths[number], look).save(draft, "PNG", compress_level=3)


def save_movie(run: Run, look: Look, numbers: list[int], path: Path) -> None:
    paths, gif = run.frame_paths, path.suffix.lower() == ".gif"
    with closing(Camera(run, MOVIE, 1)) as camera, replacing(path) as draft:
        (_write_gif if gif else _write_mp4)(
            (camera.picture(paths[n], look) for n in numbers), len(numbers), draft
        )


def _write_gif(images: Iterator[Image.Image], count: int, path: Path) -> None:
    paletted = (image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE) for image in images)
    durations = [1000 // FRAMES_PER_SECOND] * (count - 1) + [2000]  # it rests before it loops
    next(paletted).save(path, "GIF", save_all=True, append_images=paletted, duration=durations, loop=0)


def _write_mp4(images: Iterator[Image.Image], count: int, path: Path) -> None:
    from imageio_ffmpeg import write_frames

    first, options = next(images), ["-movflags", "+faststart", "-preset", "fast", "-crf", "20", "-f", "mp4"]
    rate = max(FRAMES_PER_SECOND, min(30, count // 15))
    with closing(
        write_frames(path.resolve(), first.size, fps=rate, quality=None, output_params=options)
    ) as video:
        video.send(None)
        for image in itertools.chain([first], images):
            video.send(image.tobytes())


def _panel_rows(run: Run, look: Look) -> dict[str, Look]:
    """Each kind of host tissue, the necrotic sites, the tumor's dividing cells, the vessels, and all."""
    frame, types = run.frame(), run.scenario["types"]
    cells = tissue_types(frame)
    everything, tumor = {*cells, "necrotic", "vessels"}, {name for name in cells if types[name]["tumor"]}
    phenotypes = (item for name in sorted(tumor) for item in types[name]["phenotypes"].items())
    dividing = {name for name, it in phenotypes if it["action"] == "divide"}

    def only(names: set[str], cut: str = "none") -> Look:
        return Look(look.color, frozenset(everything - names), cut)

    rows = {label(name): only({name}, "corner") for name in cells if name not in tumor}
    if any(it.get("remains") for kind in types.values() for it in kind["phenotypes"].values()):
        rows["Necrotic"] = only({"necrotic"})
    if dividing:
        resting = set(frame.phenotype_names) - dividing - everything
        rows["Proliferating"] = only(tumor, "corner")._replace(hidden=only(tumor).hidden | resting)
    if len(frame["vessel_index"]):
        rows["Vessels"] = only({"vessels"})
    return rows | {"All": look}


def save_panels(run: Run, look: Look, numbers: list[int], path: Path) -> None:
    rows, paths, (width, height), (left, top) = _panel_rows(run, look), run.frame_paths, PANEL, (60, 70)
    page = Image.new("RGB", (left + width * len(numbers), top + height * len(rows)), "white")
    with closing(Camera(run, PANEL, 2)) as camera:
        for row, (name, own) in enumerate(rows.items()):
            for column, number in enumerate(numbers):
                image, scene, scale = camera.shoot(paths[number], own)
                page.paste(image, (left + width * column, top + height * row))
                if row == 0:
                    place, text = (left + width * (column + 0.5), top / 2), f"{scene.frame.time_h:,g} h"
                    ImageDraw.Draw(page).text(place, text, INK, font(28, bold=True), "mm")
            side = Image.new("RGB", (height, left), "white")
            ImageDraw.Draw(side).text((height / 2, left / 2), name, MUTED, font(24, bold=True), "mm")
            page.paste(side.rotate(90, expand=True), (0, top + height * row))
    layers, phenotypes = (
        [it._replace(count_text="") for it in part] for part in (scene.layers, scene.phenotypes)
    )
    key = scene._replace(layers=layers, phenotypes=phenotypes, caption=scene.caption[:1])
    with replacing(path) as draft:
        _beside(page, _legend(key, page.height, scale, titled=False)).save(draft, "PNG")


def draw(folder: Path) -> None:
    run = Run(folder)
    save_still(run, Look(), run.frame_number(), folder / "tissue.png", fineness=1)


if __name__ == "__main__":
    draw(Path(sys.argv[1]))
