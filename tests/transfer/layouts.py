"""Seeded random collections, laid out as people do it."""

import collections
import itertools
import random

NAMES = ["Ann", "Bob", "Cy", "Don", "Winona", "Zoë", "李", "Jo Smith", "Al Smith", "Ed", "Fay", "O'Neil"]
FOLDERS = ["Team", "Sales", "Smith", "Class 4b", "photos", "2024"]
CAPTIONS = ["front", "side", "passport", "beach", "at work", "old"]


def _own_folder(rng, name, count):
    pattern = rng.choice(["{n}", "IMG_{unique}", "{name}_{n}", "{caption}", "202{n}/{n}"])
    fields = ({"n": n, "name": name, "caption": CAPTIONS[n]} for n in range(count))
    return [f"{name}/" + pattern.format(**own, unique=rng.randrange(10**8)) for own in fields]


def _numbered(rng, name, count):
    pattern = rng.choice(["{}_{}", "{} ({})", "{}{}"])
    return [pattern.format(name, n + 1) for n in range(count)]


def _named(rng, name, count):
    return [name]


def _by_badge(rng, name, count):
    return [f"emp_{NAMES.index(name):03}"]


def _by_number(rng, name, count):
    return [str(1000 + NAMES.index(name))]


def _any_way(rng, name, count):
    return rng.choice([_own_folder, _numbered, _named])(rng, name, count)


def random_layout(seed, people, photos):
    """Return the (person, photo) that each path shows, or None for a logo."""
    rng, files = random.Random(seed), {}
    chosen = list(zip(rng.sample(NAMES, 12), rng.sample(people, 12), strict=True))
    for folder in rng.sample(FOLDERS, rng.choice([1, 1, 1, 2, 3])):
        style = rng.choice([_own_folder, _own_folder, _numbered, _named, _by_badge, _by_number, _any_way])
        prefix = "" if style is _own_folder and rng.random() < 0.5 else f"{folder}/"
        for name, person in (chosen.pop() for _ in range(rng.randint(1 if not prefix else 2, 4))):
            paths = style(rng, name, rng.randint(1, min(5, photos)))
            shots = zip(paths, rng.sample(range(photos), len(paths)), strict=True)
            files |= {f"{prefix}{path}.jpg": (person, photo) for path, photo in shots}
        if rng.random() < 0.3:
            files[f"{prefix}logo.png"] = None
    wrapper = rng.choice(["", "", "export/"])
    return {wrapper + path: shown for path, shown in files.items()}


def faults(files, identities):
    """Count the people who share an identity, and those who have several."""
    people, names = collections.defaultdict(set), collections.defaultdict(set)
    for path, identity in identities.items():
        people[identity].add(files[path][0])
        names[files[path][0]].add(identity)
    merged = set(itertools.chain(*(shared for shared in people.values() if len(shared) > 1)))
    return len(merged), sum(len(own) > 1 for own in names.values())
