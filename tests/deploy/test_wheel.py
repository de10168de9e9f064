import zipfile

import pytest

pytestmark = pytest.mark.slow


def test_the_wheel_holds_the_model_the_migrations_the_console_and_every_other_file(wheel, context):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed >= {
        "warpcore/recognisers/codebook/model.npz",
        "warpcore/recognisers/network/sface.npz",
        "warpcore/features/sift-pca.npz",
        "warpcore/warping/calibration.json",
        "warpcore/store/migrations/env.py",
        "warpcore/store/migrations/versions/0001_galleries.py",
        "warpcore_api/console/index.html",
    }
    packages = [context / "warpcore", *context.glob("*/warpcore_*")]
    assert packed == {str(f.relative_to(p.parent)) for p in packages for f in p.rglob("*") if f.is_file()}
