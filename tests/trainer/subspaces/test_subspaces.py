import numpy as np
import onnx
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA, KernelPCA

from device.domain.errors import DatasetError
from device.recognition.graph import Graph
from trainer.subspaces.kernel import (
    PolynomialKernel,
    fit_kernel_pca,
    generate_gaussian_landmarks,
    select_training_landmarks,
)
from trainer.subspaces.linear import fit_2dpca, fit_ica, fit_pca, fit_standard_scaler
from trainer.subspaces.steps import UnitLength, export_subspace, project_images

every_landmark_method = pytest.mark.parametrize(
    "create_landmarks", [select_training_landmarks, generate_gaussian_landmarks]
)


def generate_images(image_count, seed=0):
    """Return 8x6 noise images whose pixels have distinct variances, so that the eigenvectors are unique."""
    pixel_scales = 0.9 ** np.arange(48).reshape(8, 6)
    noise = np.random.default_rng(seed).normal(0.2, 0.4, (image_count, 8, 6))
    return (noise * pixel_scales).astype(np.float32)


def flatten_images(images):
    return images.reshape(len(images), -1).astype(float)


def assert_equal_up_to_column_signs(actual, expected):
    np.testing.assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=1e-4)


def fit_polynomial_pca(training, degree, landmarks):
    kernel = PolynomialKernel(landmarks, degree, 1.0)
    return [kernel, fit_kernel_pca(training, kernel, max_components=6)]


@pytest.mark.parametrize("image_count", [20, 200], ids=["fewer images than pixels", "more"])
@pytest.mark.parametrize("contribution", [0.5, 0.9])
def test_pca_equals_scikit_learn(image_count, contribution):
    training, probes = generate_images(image_count), generate_images(5, seed=1)
    expected = PCA(contribution).fit(flatten_images(training)).transform(flatten_images(probes))
    assert_equal_up_to_column_signs(fit_pca(training, contribution)(probes), expected)


def test_2dpca_with_all_components_preserves_distances():
    probes = generate_images(10, seed=1)
    features = fit_2dpca(generate_images(30), d=6)(probes)
    np.testing.assert_allclose(pdist(features), pdist(flatten_images(probes)), rtol=1e-5)


def test_2dpca_axes_are_top_eigenvectors_of_image_scatter_matrix():
    training = generate_images(30)
    scatter = np.mean([centred.T @ centred for centred in training - training.mean(axis=0)], axis=0)
    assert_equal_up_to_column_signs(fit_2dpca(training, d=2).axes, np.linalg.svd(scatter)[0][:, :2])


def test_ica_unmixes_independent_sources():
    rng = np.random.default_rng(0)
    sources = rng.uniform(-1, 1, (2000, 3))
    mixtures = sources @ rng.normal(size=(3, 12))
    estimates = fit_ica(mixtures, 1.0, seed=0)(mixtures)
    assert np.abs(np.corrcoef(sources.T, estimates.T)[:3, 3:]).max(axis=1).min() > 0.99


@every_landmark_method
def test_linear_kernel_gives_pca(create_landmarks):
    training, probes = generate_images(30), generate_images(5, seed=1)
    features = project_images(fit_polynomial_pca(training, 1, create_landmarks(training, 100, 0)), probes)
    assert_equal_up_to_column_signs(features, fit_pca(training, max_components=6)(probes))


@pytest.mark.parametrize("degree", [2, 3])
def test_exact_kernel_pca_graph_equals_scikit_learn(degree):
    training, probes = generate_images(40), generate_images(5, seed=1)
    estimator = KernelPCA(6, kernel="poly", degree=degree, gamma=1, coef0=1).fit(flatten_images(training))
    subspace = fit_polynomial_pca(training, degree, select_training_landmarks(training, 100, 0))
    (features,) = Graph(export_subspace(subspace, training))(probes)
    assert_equal_up_to_column_signs(features, estimator.transform(flatten_images(probes)))


@every_landmark_method
def test_fewer_landmarks_than_images_approximate_exact_kernel(create_landmarks):
    training, probes = generate_images(400), generate_images(30, seed=1)
    exact = project_images(fit_polynomial_pca(training, 2, flatten_images(training)), probes)
    approximate = project_images(fit_polynomial_pca(training, 2, create_landmarks(training, 200, 0)), probes)
    assert np.corrcoef(pdist(exact), pdist(approximate))[0, 1] > 0.98


@pytest.mark.parametrize(
    ("create_landmarks", "has_training_image"),
    [(select_training_landmarks, True), (generate_gaussian_landmarks, False)],
)
def test_only_exact_graph_embeds_training_images(create_landmarks, has_training_image):
    training = np.random.default_rng(0).normal(0, 0.1, (60, 8, 16)).astype(np.float32)
    subspace = fit_polynomial_pca(training, 2, create_landmarks(training, 100, 0))
    constants = onnx.load_from_string(export_subspace(subspace, training)).graph.initializer
    (landmarks,) = [onnx.numpy_helper.to_array(tensor) for tensor in constants if tensor.dims[1:] == [128]]
    correlations = np.corrcoef(flatten_images(training), landmarks)[:60, 60:]
    assert (np.abs(correlations).max() > 0.7) == has_training_image


def test_converted_and_hand_written_steps_chain_in_any_order():
    training = flatten_images(generate_images(30)).astype(np.float32)
    scaler = fit_standard_scaler(training)
    pca = fit_pca(scaler(training), max_components=4)
    graph = export_subspace([scaler, pca, UnitLength(), UnitLength()], training)
    assert "Scaler" in {node.op_type for node in onnx.load_from_string(graph).graph.node}
    projected = pca((training - training.mean(axis=0)) / training.std(axis=0))
    (features,) = Graph(graph)(training)
    np.testing.assert_allclose(features, projected / np.linalg.norm(projected, axis=1)[:, None], atol=1e-5)


@pytest.mark.parametrize("fit_step", [fit_pca, fit_standard_scaler])
def test_identical_training_images_are_rejected(fit_step):
    with pytest.raises(DatasetError, match="images are identical"):
        fit_step(np.full((5, 48), 0.1, np.float32))
