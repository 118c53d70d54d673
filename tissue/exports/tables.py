"""Write a stream of Arrow record batches as CSV, Parquet or AnnData."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tissue.files import replacing
from tissue.results.frame_cells import POSITION
from tissue.results.targets import require_extra

if TYPE_CHECKING:
    import pandas as pd

Batches = Iterable[pa.RecordBatch]


def write_batches(path: Path, schema: pa.Schema, batches: Batches) -> None:
    """As the path's suffix says. A field's metadata may give its `role`, `unit` and `description`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        WRITERS[path.suffix.lower()](draft, schema, batches)


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _inert(column: pa.Array) -> pa.Array:
    """A spreadsheet takes text that starts like a formula for one, quoted or not, unless ' comes first."""
    if pa.types.is_dictionary(column.type):
        return _inert(column.dictionary).take(column.indices)
    return (
        pc.replace_substring_regex(column, r"^(\s*[=+@-]|[\t\r])", r"'\1")
        if _is_text(column.type)
        else column
    )


def _write_csv(path: Path, schema: pa.Schema, batches: Batches) -> None:
    names = _inert(pa.array(schema.names, pa.string())).to_pylist()
    kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types]
    plain = pa.schema(list(zip(names, kinds, strict=True)))
    with pyarrow.csv.CSVWriter(path, plain) as writer:
        for batch in batches:
            writer.write_batch(pa.record_batch(list(map(_inert, batch.columns)), schema=plain))


def _write_parquet(path: Path, schema: pa.Schema, batches: Batches) -> None:
    labels = [it.name for it in schema if pa.types.is_dictionary(it.type) or _is_text(it.type)]
    with pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=labels) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _note(field: pa.Field, key: str) -> str:
    return str((field.metadata or {}).get(key.encode(), b"").decode())


def _write_anndata(path: Path, schema: pa.Schema, batches: Batches) -> None:
    """Numeric features go to `X`, positions to `obsm["spatial"]`, and all else to `obs`."""
    require_extra("anndata", "anndata", "an .h5ad file")
    import anndata
    import pandas as pd

    spatial = list(POSITION) if set(POSITION) <= set(schema.names) else []
    features = [
        it
        for it in schema
        if (pa.types.is_floating(it.type) or pa.types.is_integer(it.type))
        and _note(it, "role") in ("feature", "")
        and it.name not in ("time_h", *spatial)
    ]
    names = [it.name for it in features]
    kind = np.float32 if all(it.type == pa.float32() for it in features) else np.float64
    others = pa.schema([it for it in schema if it.name not in names])
    with tempfile.TemporaryFile(dir=path.parent) as spool:  # X is the bulk, and stays on disk
        kept, count = [], 0
        for batch in batches:
            np.array([batch[name].to_numpy(zero_copy_only=False) for name in names], kind).T.tofile(spool)
            kept.append(batch.select(others.names))
            count += len(batch)
        spool.flush()
        shape = count, len(names)
        values = np.asarray(np.memmap(spool, kind, "r", shape=shape)) if all(shape) else np.zeros(shape, kind)
        table = pa.Table.from_batches(kept, others).to_pandas(strings_to_categorical=True)
        index = pd.Index(np.arange(count).astype(str), dtype=object)
        obs = pd.DataFrame({name: _storable(table[name]) for name in table if name not in spatial}, index)
        notes = {
            key: np.array([_note(it, key) for it in features], object) for key in ("unit", "description")
        }
        var = pd.DataFrame(notes, pd.Index(names, dtype=object), dtype=object)
        data = anndata.AnnData(
            values, obs, var, obsm={"spatial": table[spatial].to_numpy()} if spatial else {}
        )
        data.uns["roles"] = {it.name: role for it in others if (role := _note(it, "role"))}
        with anndata.settings.override(allow_write_nullable_strings=True):
            data.write_h5ad(path)


def _storable(column: "pd.Series") -> Any:
    if column.dtype == "category":
        return column.cat.rename_categories(column.cat.categories.astype(object)).array
    return column.astype("boolean").array if column.dtype == object else column.to_numpy()


WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".h5ad": _write_anndata}
