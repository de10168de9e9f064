"""A user's own photos, with any labels of theirs from a CSV file."""

from pathlib import Path

from warpcore.evaluation.files import images
from warpcore.evaluation.samples import Sample, data_error
from warpcore_client.sources.csv_list import read_labels


def labelled(data: Path, labels: Path | None) -> list[Sample]:
    """Return the photos in a folder. One that lies in no person's folder shows a person of its own."""
    samples = [Sample(path, path.relative_to(data).parts[0]) for path in images(data)]
    if not samples:
        raise data_error(f"{data} holds no images.")
    if labels is None:
        return samples
    if not labels.is_file():
        raise data_error(f"{labels} is not a file.")
    rows = read_labels(labels)
    by_file = {Path(row.file.casefold()).parts: row for row in rows if row.file}
    by_person = {row.identity.casefold(): row for row in rows if not row.file}

    def with_row(sample: Sample) -> Sample | None:
        parts = Path(str(sample.path.absolute()).casefold()).parts
        named = (by_file[parts[start:]] for start in range(len(parts)) if parts[start:] in by_file)
        if row := next(named, None) or by_person.get(sample.identity.casefold()):
            return Sample(sample.path, row.identity or sample.identity, tuple(row.metadata.items()))
        return None

    found = [with_row(sample) for sample in samples]
    if not any(found):
        raise data_error(f"No row of {labels} names a photo or a person's folder in {data}.")
    return [own or sample for own, sample in zip(found, samples, strict=True)]
