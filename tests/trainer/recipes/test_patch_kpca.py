import numpy as np
import pytest
from sklearn.decomposition import KernelPCA

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.gallery import Gallery
from device.recognition.graph import Graph
from device.recognition.iris.enhancement import enhance_texture
from device.recognition.model import parse_model
from device.recognition.recogniser import Recogniser
from tests.support import get_starter_recogniser
from trainer.iris.patch_kpca import KpcaSubspace
from trainer.iris.projection import fit_projection
from trainer.recipes import find_recipe
from trainer.samples import LabelledSamples, PreprocessedDataset
from trainer.synthetic.irises import render_eye
from trainer.training import train_model

RECIPE = find_recipe(Modality.IRIS, "patch-kpca")
PATCH_SHAPE = (9, 13)
TRAINING_IDENTITIES, MEMBERS, IMPOSTORS = range(12), range(12, 15), range(15, 18)


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    """Three samples of each identity, whose name is its number. The paths are only keys."""
    preprocessor, directory = get_starter_recogniser().preprocessor, tmp_path_factory.getbasetemp()
    keys = [(identity, shot) for identity in range(IMPOSTORS.stop) for shot in range(3)]
    return LabelledSamples(
        [preprocessor.preprocess_frame(render_eye(*key)) for key in keys],
        [str(identity) for identity, _ in keys],
        [directory / f"{identity}/{shot}.png" for identity, shot in keys],
    )


def fit_graph(samples, **parameters):
    return fit_projection(samples, PATCH_SHAPE, RECIPE.replace_parameters(parameters).fit_subspace, seed=0)


def train_on_few_people(eyes, recipe):
    training = eyes.select_identities(map(str, TRAINING_IDENTITIES))
    dataset = {name: group.paths for name, group in training.group_by_identity().items()}
    return train_model(dataset, recipe, preprocess=lambda *_: PreprocessedDataset(training, {}))


def measure_even_fraction(graph, sample):
    """Return the fraction of the components' variance that is in terms of even degree."""
    texture = enhance_texture(sample)[None, None]
    (positive,), (negative,) = Graph(graph)(texture), Graph(graph)(-texture)
    return np.mean(((positive + negative) / 2).var(axis=(2, 3)) / positive.var(axis=(2, 3)))


@pytest.mark.parametrize(("degree", "offset"), [(1, 1.0), (2, 0.25), (2, 2.0), (3, 1.0)])
def test_components_span_those_of_exact_kernel_pca(degree, offset):
    patches = np.random.default_rng(0).laplace(size=(300, 10)) * np.linspace(2, 1, 10)
    subspace = KpcaSubspace.from_patches(
        patches, [np.eye(10)], seed=0, coefficient_count=6, degree=degree, offset=offset
    )
    estimator = KernelPCA(4, kernel="poly", degree=degree, gamma=1, coef0=offset, eigen_solver="dense")
    expected = estimator.fit_transform(patches @ subspace.filters.T)
    actual = subspace.transform_patches(patches)
    np.testing.assert_allclose(actual @ np.linalg.lstsq(actual, expected)[0], expected, atol=1e-6)
    np.testing.assert_allclose(np.cov(actual.T, bias=True), np.eye(4), atol=1e-6)


@pytest.mark.parametrize(
    ("parameters", "minimum", "maximum"),
    [
        ({"q": 1}, 0, 1e-9),
        ({}, 1e-5, 0.02),  # the default c admits no quadratic component, which would raise the FNMR
        ({"c": 0}, 0.999, 1.001),
        ({"q": 3, "c": 0, "coefficients": 4}, 0, 1e-9),
    ],
)
def test_kernel_parameters_determine_the_exported_polynomials(eyes, parameters, minimum, maximum):
    graph = fit_graph(eyes.samples[:12], **parameters)
    assert minimum <= measure_even_fraction(graph, eyes.samples[-1]) <= maximum


def test_graph_is_deterministic_and_its_size_is_independent_of_the_sample_count(eyes):
    graph = fit_graph(eyes.samples[:8])
    assert graph == fit_graph(eyes.samples[:8])
    assert len(graph) == len(fit_graph(eyes.samples[:24]))


@pytest.mark.parametrize("parameters", [{"q": 4}, {"c": -1}, {"coefficients": 3}])
def test_parameter_out_of_range_is_rejected(parameters):
    with pytest.raises(EarisError, match=rf"\$\.{next(iter(parameters))}"):
        RECIPE.replace_parameters(parameters)


@pytest.mark.parametrize("name", ["patch-ica", "patch-kpca"])
def test_calibration_on_few_people_gives_weak_evidence_no_high_score(eyes, name):
    model = train_on_few_people(eyes, find_recipe(Modality.IRIS, name))
    # Log-likelihood ratios of each scale; about 1 in 100,000 non-mated pairs has the last sum.
    features = np.array([[0, 0], [2, 2], [4, 4]], np.float32)
    outputs = Graph(model.matcher.graphs["svm"])(features)[-1].ravel()
    np.testing.assert_allclose(outputs, [0, 4, 8], atol=1e-4)
    assert (model.calibration.svm_curve(outputs) <= [1.34, 2.67, 4.01]).all()


@pytest.mark.parametrize(("bits", "expected_bytes"), [(1, 1216), (3, 3264)])
def test_model_identifies_unseen_members_and_rejects_impostors(eyes, bits, expected_bytes):
    model = train_on_few_people(eyes, RECIPE.replace_parameters({"bits": bits}))
    recogniser = Recogniser(parse_model(model.to_bytes()))
    assert (recogniser.model.recipe, recogniser.matcher.template_bytes) == ("patch-kpca", expected_bytes)
    assert recogniser.model.calibration.svm_curve
    gallery, groups = Gallery(recogniser), eyes.group_by_identity()
    for name in map(str, MEMBERS):
        gallery.add_templates(name, [recogniser.encode_sample(each) for each in groups[name].samples[:2]])

    matches = [gallery.identify_sample(groups[str(each)].samples[2]) for each in [*MEMBERS, *IMPOSTORS]]
    assert [match.is_match and match.candidate for match in matches] == ["12", "13", "14"] + 3 * [False]
