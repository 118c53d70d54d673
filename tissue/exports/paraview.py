"""A ParaView time series: `NAME.pvd`, and a folder `NAME_files` with three meshes for each frame."""

import tempfile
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
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as drafts:  # a failure leaves nothing
        for frame in map(run.read_frame, run.frame_paths):
            for number, (kind, mesh) in enumerate(frame.meshes().items()):
                name = f"{frame.path.stem}_{kind}.{'vti' if kind == 'lattice' else 'vtp'}"
                mesh.save(Path(drafts, name), compression="lz4")
                entry = {"timestep": repr(frame.time_h), "part": str(number), "name": kind}
                ElementTree.SubElement(collection, "DataSet", entry, file=f"{folder.name}/{name}")
        folder.mkdir(exist_ok=True)
        for draft in list(Path(drafts).iterdir()):
            draft.replace(folder / draft.name)
    ElementTree.indent(root)
    with replacing(path) as draft:
        ElementTree.ElementTree(root).write(draft, "utf-8", xml_declaration=True)
