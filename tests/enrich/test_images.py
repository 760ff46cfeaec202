"""Where a cell may point, and how large its image may be. Every address here is the mock's own, on loopback."""

import base64
import io

from PIL import Image

from harness.services import models
from harness.services.loopback import Reply
from harness.services.provider import Provider
from harness.services.s3 import running_s3

from .job import Job, assert_close, remote, unit

PHOTO, SECRET = models.picture("photo"), models.picture("secret")


def test_a_cell_cannot_leave_the_image_folder(job: Job, provider: Provider) -> None:
    secret = job.write("../secret.png", SECRET)
    inside = job.write("photos/a.png", PHOTO)
    (job.folder / "link.png").symlink_to(secret)
    allowed = ["photos/a.png", "photos\\a.png", inside, f"data:image/png;base64,{base64.b64encode(PHOTO).decode()}"]
    job.items(image=[*allowed, "../secret.png", secret, "link.png", secret.as_uri(), "photos", "missing.png"])
    job.columns(remote(provider, "jina", image="image"))
    assert_close(job.made()[:4], [unit(PHOTO)] * 4)
    assert list(job.failures()) == [5, 6, 7, 8, 9, 10] and job.failures()[5] == job.failures()[10]
    assert len(provider.requests) == 1

    job.columns(remote(provider, "jina", image="image", allow_paths=[".."]))
    assert_close(job.made()[4:7], [unit(SECRET)] * 3)
    job.columns(remote(provider, "jina", image="image"))
    assert job.made()[4:] == [None] * 6


def test_a_file_that_changes_is_embedded_again(job: Job, provider: Provider) -> None:
    job.items(image=["a.png"])
    job.columns(remote(provider, "jina", image="image"))
    for content in (PHOTO, SECRET):
        job.write("photos/a.png", content)
        assert_close(job.made("--image-folder", "photos"), [unit(content)])


def test_a_cell_cannot_reach_a_private_address(job: Job, provider: Provider) -> None:
    port = provider.url.rpartition(":")[2]
    provider.files["/files/a.png"] = PHOTO
    provider.fault = lambda it, reply: Reply(302, b"", {"Location": "a.png"}) if it.path == "/files/moved" else reply
    urls = [f"http://{host}:{port}/files/a.png" for host in ("127.0.0.1", "localhost", "2130706433", "0x7f.1")]
    job.items(image=[*urls, f"{provider.url}/files/moved", f"{provider.url}/files/gone.png"])
    job.columns(remote(provider, "jina", image="image"))
    assert "every input failed" in job.fails()
    assert job.made("--part") == [None] * 6 and provider.requests == []
    assert all("private" in reason for reason in job.failures().values())

    job.columns(remote(provider, "jina", image="image", allow_private_addresses=True))
    assert_close(job.made()[:5], [unit(PHOTO)] * 5)
    assert "404" in job.failures()[6]
    assert not any("authorization" in it.headers for it in provider.requests if it.path.startswith("/files/"))


def test_images_are_limited_in_bytes_and_pixels(job: Job, provider: Provider) -> None:
    files = {"fine": PHOTO, "heavy": PHOTO + bytes(5000), "vast": models.picture("", side=200), "page": b"<html>"}
    provider.files["/files/heavy"] = files["heavy"]
    job.items(
        image=[*(job.write(name, content).name for name, content in files.items()), f"{provider.url}/files/heavy"]
    )
    limits = {"max_image_bytes": 4000, "max_image_pixels": 10_000, "allow_private_addresses": True}
    job.columns(remote(provider, "jina", image="image", **limits))
    assert_close(job.made()[0], unit(PHOTO))
    for reason, words in zip(job.failures().values(), ("bytes", "200 x 200", "JPEG", "bytes"), strict=True):
        assert words in reason


def test_an_image_that_a_provider_might_refuse_is_sent_as_a_smaller_jpeg(job: Job, provider: Provider) -> None:
    Image.new("RGBA", (3072, 100), (0, 0, 0, 0)).save(job.folder / "wide.webp")
    job.items(image=["wide.webp"])
    job.columns(remote(provider, "dashscope", image="image"))
    job.finish()
    sent = Image.open(io.BytesIO(models.image_bytes(provider.requests[0].body["input"]["contents"][0]["image"])))
    assert (sent.format, sent.size, sent.getpixel((5, 5))) == ("JPEG", (1536, 50), (255, 255, 255))


def test_tables_and_images_on_s3(job: Job, provider: Provider) -> None:
    with running_s3() as bucket:
        job.variables |= bucket.variables
        cells = [
            "photos/a b.png",
            bucket.put("shop/photos/a b.png", PHOTO),
            bucket.put("other/s.png", SECRET),
            "no.png",
        ]
        job.items(image=cells)
        job.table = bucket.put("shop/items.csv", (job.folder / "items.csv").read_bytes())
        job.columns(remote(provider, "jina", image="image"))
        assert_close(job.made()[:2], [unit(PHOTO)] * 2)
        assert list(job.failures()) == [3, 4] and "allow_paths" in job.failures()[3]
        job.columns(remote(provider, "jina", image="image", allow_paths=[bucket.url("other")]))
        assert_close(job.made()[2], unit(SECRET))
