"""Write this release's model, roster, backup and export, from generated eyes and a generated ear.

Run `python -m tests.compatibility.formats.make_door_files` when a format version is new.
Once released, its directory never changes.
"""

import shutil
import tempfile
from pathlib import Path

import cv2

from device.storage.schema import FORMAT_VERSION
from tests.support import ADA, ADA_RIGHT, BOB, CY, DeviceCli, build_two_sided_model, save_eye
from tests.system.nats_server import NatsCluster
from trainer.synthetic.ears import render_ear


def write_fixtures(directory, device):
    shutil.rmtree(directory, ignore_errors=True)
    save_eye(directory / "synthetic-ada.jpg", ADA, 3)
    save_eye(directory / "synthetic-ada-right.jpg", ADA_RIGHT, 3)
    (directory / "iris.model").write_bytes(build_two_sided_model("Ada", ADA, ADA_RIGHT).to_bytes())
    device("install", directory / "iris.model")
    device("enrol", "Bob", *device.write_images(BOB, [0]))
    device("enrol", "Cy", *device.write_images(CY, [0]))
    cv2.imwrite(str(directory / "synthetic-ada-ear.png"), render_ear(ADA, 0))
    device("enrol", "Ada", "--modality=ear", directory / "synthetic-ada-ear.png")  # under the ear starter
    device("change", "Bob", "--suspend", "--group=staff", "--card=12:3456", "--valid-until=2030-01-31")
    device("remove", "Cy")
    device("hours", "staff", "mon-fri 09:00-17:00", "sat,holiday 22:00-02:00")
    device("holidays", "add", "2027-12-27")
    (directory / "guest-code.txt").write_text(device("guest", "Bob").split()[1])
    device("backup", directory / "door.backup", device.passphrase_option)
    device("export", "--all", "--out", directory / "people.earis", device.passphrase_option)
    shutil.copytree(device.state_directory, directory / "state", ignore=shutil.ignore_patterns("*.reserve"))
    write_site_fixtures(directory, device)


def write_site_fixtures(directory, device):
    """Needs nats-server. The keys in these files are those of a server that is deleted."""
    (config_path := device.directory / "door.toml").write_text("[pins]\nrelay = 17\n")
    options = device.passphrase_option, f"--config={config_path}"
    with NatsCluster(device.directory / "server") as cluster:
        device("site", "create", "front", "--server-file", cluster.server_file, *options)
        device("hours", "staff", "--doors=front")
        device("access", "lockdown", "--site")
        device("site", "invite", directory / "site.invitation", *options)
    shutil.copytree(
        device.state_directory, directory / "site-state", ignore=shutil.ignore_patterns("*.reserve", "*.lock")
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_fixtures(
            Path("tests/compatibility/formats") / str(FORMAT_VERSION), DeviceCli(Path(temporary_directory))
        )
