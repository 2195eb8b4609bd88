import pytest

from device.recognition.recogniser import Recogniser


@pytest.fixture(scope="session")
def recogniser(ear_model):
    return Recogniser(ear_model)


@pytest.fixture(scope="session")
def preprocessor(recogniser):
    return recogniser.preprocessor
