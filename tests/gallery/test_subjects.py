"""CompreFace's calls, with another change let in between each two of their transactions."""

import contextlib
import itertools

import pytest

import warpcore
from warpcore.gallery import subjects

CALLS = {
    "all examples": lambda own, _: own.erase_examples(None),
    "one subject's examples": lambda own, _: own.erase_examples("cy"),
    "all subjects": lambda own, _: own.erase_all(),
    "a new example": lambda own, face: own.add_example("cy", face),
}
OTHERS = {
    "erase": lambda gallery: gallery.delete(identity="Cy"),
    "rename": lambda gallery: gallery.edit_identity("Cy", name="Cyril"),
    "merge": lambda gallery: gallery.edit_identity("Cy", name="Ada", merge=True),
}


@pytest.mark.parametrize(("call", "other", "after"), list(itertools.product(CALLS, OTHERS, (1, 2))))
def test_no_call_brings_back_a_name_that_went_meanwhile(orl, monkeypatch, call, other, after):
    gallery, faces = warpcore.Gallery.open("staff"), [warpcore.load_face(f, detect=False) for f in orl[:4, 0]]
    for name, face in zip(["Ada", "Bob", "Cy"], faces, strict=False):
        gallery.enroll(face, name)
    gallery.edit_identity("Cy", metadata={"secret": 1})
    transaction, numbers = subjects.transaction, itertools.count(1)

    @contextlib.contextmanager
    def interrupted(*arguments):
        with transaction(*arguments) as change:
            yield change
        if next(numbers) == after or (after > 1 and "all" not in call):
            OTHERS[other](gallery)

    monkeypatch.setattr(subjects, "transaction", interrupted)
    monkeypatch.setattr(subjects, "_BATCH", 1)
    CALLS[call](subjects.Subjects(gallery), faces[3])
    left = {person.identity: person for person in gallery.identities().identities}
    assert not {"Cy", "cy"} & left.keys()
    assert other != "erase" or not any(person.metadata for person in left.values())
    assert (not left, not len(gallery)) == (call == "all subjects", "all" in call)
