import onnx

from holdwater import open_run
from tests.cli.command import holdwater
from tests.perception.scenes import write_scene


def test_scene_takes_its_flags_and_sums_up(tmp_path):
    write_scene(tmp_path)
    write_scene(tmp_path, "torn")
    (tmp_path / "images/torn.png").write_bytes(b"")
    graph = "(float[N,3,8,16] x) => (float[N,3,1,1] y) { y = GlobalAveragePool(x) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> m {graph}'), tmp_path / "m.onnx")
    (tmp_path / "m.txt").write_text("[red]\ngreen\nblue\n")
    flags = "--classifier m.onnx --classifier-preprocessing unit --masks masks --classes classes.csv --device cpu"
    flags += " --ignore 2 --rename roof=house --tables -o run"
    result = holdwater("scene", "images", *flags.split(), cwd=tmp_path, without=("transformers", "duckdb", "ray"))
    assert result.returncode == 0, result.stderr
    assert "a [red] 0.41 house 0.09" in " ".join(result.stdout.split())
    assert "torn.png: the image is damaged" in result.stdout
    assert open_run(tmp_path / "run").scenes["features"].to_pylist() == [["house", "grass"]]
    assert (tmp_path / "run/tables/a.csv").read_text().startswith("Prediction,[red],,\nProbability(%),41,,\n")
