"""The names and links of the tree that `mount` and `serve` show."""

import os
from pathlib import Path

import pytest

from flexq.view.tree import Tree

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


@pytest.fixture
def root(tmp_path):
    for name in "top/a.fxq", "top/sub/b.fxq", "top/.hidden/c.fxq", "top/.d.fxq", "top-2/e.fxq":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    return tmp_path / "top"


def names(tree):
    return sorted(way + entry.name for way, entry in tree.walk(""))


def test_clashing_names_are_told_apart(tmp_path):
    own = ["a.fxq", "a.wav", "b.fxq", "b.wav", "b.fxq.wav", "C.FXQ", "10.fxq", "9.fxq", "._a.fxq"]
    for name in own:
        (tmp_path / name).touch()
    shown = [(e.name, Path(e.path).name) for e in Tree(tmp_path, confined=False).listing("")]
    assert shown == [
        ("._a.fxq", "._a.fxq"),
        ("9.wav", "9.fxq"),
        ("10.wav", "10.fxq"),
        ("a.fxq.wav", "a.fxq"),
        ("a.wav", "a.wav"),
        ("b.2.wav", "b.fxq"),
        ("b.fxq.wav", "b.fxq.wav"),
        ("b.wav", "b.wav"),
        ("C.wav", "C.FXQ"),
    ]


def test_only_a_confined_tree_hides_names_and_links_that_leave(root):
    links = {"in.fxq": "sub/b.fxq", "out.fxq": "../top-2/e.fxq", "away": root.parent / "top-2"}
    links |= {"sly.fxq": ".hidden/c.fxq", "sub/up": "..", "lost": "nowhere", "loop": "loop"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.fxq")
    confined, safe = Tree(root, confined=True), ["a.wav", "in.wav", "sub", "sub/b.wav"]
    more = [".d.wav", ".hidden", ".hidden/c.wav", "away", "away/e.wav", "out.wav", "sly.wav"]
    assert names(confined) == safe
    assert names(Tree(root, confined=False)) == sorted(safe + more)
    for name in [*more, "../top-2/e.wav", "sub/../a.wav", "a.fxq", "a.wav/x", "sub/up/a.wav"]:
        with pytest.raises(OSError):
            confined.find(name)


def test_a_file_that_becomes_a_link_to_the_outside_is_not_opened(root):
    tree = Tree(root, confined=True)
    entry = tree.find("a.wav")
    (root / "a.fxq").unlink()
    (root / "a.fxq").symlink_to("../top-2/e.fxq")
    with pytest.raises(FileNotFoundError):
        tree.open(entry)


def test_one_file_comes_without_its_neighbours(root):
    tree = Tree(root / ".d.fxq", confined=True)
    assert names(tree) == [".d.wav"]
    with tree.open(tree.find(".d.wav")) as file:
        assert file.read() == b"top/.d.fxq"


def test_changes_show_at_once(root):
    tree = Tree(root, confined=True)
    os.utime(root, (0, 0))
    assert names(tree) == ["a.wav", "sub", "sub/b.wav"]
    (root / "a.fxq").rename(root / "z.fxq")
    assert names(tree) == ["sub", "sub/b.wav", "z.wav"]
