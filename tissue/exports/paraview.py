"""A ParaView time series: `NAME.pvd`, and a folder `NAME_files` with three meshes for each frame."""

from pathlib import Path
from xml.etree import ElementTree

from tissue.errors import TissueError
from tissue.files import replacing
from tissue.results.run import Run


def write_series(run: Run, path: Path, *, force: bool) -> None:
    run.frame_number()  # says why, if there are no frames
    folder = path.with_name(f"{path.stem}_files")
    if folder.exists() and not force:
        raise TissueError(f"'{folder}' exists already. Choose another name, or add --force to write into it.")
    folder.mkdir(parents=True, exist_ok=True)
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for frame in map(run.read_frame, run.frame_paths):
        for number, (kind, mesh) in enumerate(frame.meshes().items()):
            name = f"{frame.path.stem}_{kind}.{'vti' if kind == 'lattice' else 'vtp'}"
            mesh.save(folder / name, compression="lz4")
            entry = {"timestep": repr(frame.time_h), "part": str(number), "name": kind}
            ElementTree.SubElement(collection, "DataSet", entry, file=f"{folder.name}/{name}")
    ElementTree.indent(root)
    with replacing(path) as draft:
        ElementTree.ElementTree(root).write(draft, "utf-8", xml_declaration=True)
