import numpy as np
import onnx
import pytest
from sklearn.svm import SVC

from device.recognition.graph import Graph
from trainer.classifiers.person_svm import fit_svm_graph


@pytest.mark.parametrize("person_count", [2, 3, 30])
def test_graph_outputs_one_margin_per_person_and_agrees_with_libsvm(person_count):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(person_count), 4)
    class_means = rng.normal(0, 50, (person_count, 20))
    features, probes = class_means[labels] + rng.normal(0, 10, (2, len(labels), 20))
    graph = fit_svm_graph(features, labels, cost=10)
    assert onnx.load_from_string(graph).producer_name == "skl2onnx"
    (margins,) = Graph(graph)(probes.astype(np.float32))
    assert margins.shape == (len(labels), person_count)
    expected_labels = SVC(kernel="linear").fit(features, labels).predict(probes)
    assert margins.argmax(axis=1).tolist() == expected_labels.tolist()
