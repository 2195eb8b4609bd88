"""Mocks of the Pi's libraries, with the signatures of the real ones."""

import ast
import sys
import types
from pathlib import Path
from unittest.mock import create_autospec

import pytest


class _SignatureExtractor(ast.NodeTransformer):
    """Keeps each function's parameters, and drops whatever would need the hardware's own modules."""

    def visit_FunctionDef(self, function):
        is_property = "property" in map(ast.unparse, function.decorator_list)
        is_static = "staticmethod" in map(ast.unparse, function.decorator_list)
        decorator = "@property\n" if is_property else "@staticmethod\n" if is_static else ""
        arguments = function.args
        for argument in ast.walk(arguments):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        arguments.defaults = [ast.Constant(None) for _ in arguments.defaults]
        return ast.parse(f"{decorator}def {function.name}({ast.unparse(arguments)}): ...").body[0]

    def visit_ClassDef(self, definition):
        methods = [self.visit(node) for node in definition.body if isinstance(node, ast.FunctionDef)]
        stub = ast.parse(f"class {definition.name}: ...").body[0]
        stub.body += methods
        return stub


@pytest.fixture(scope="session")
def real_signatures():
    """A function that parses a library's source, which cannot be imported except on a Pi."""

    def read_signatures(distribution, source):
        path = Path(sys.prefix, "hardware-sources", source)
        assert path.exists(), f"{path} is missing; `make test` installs it"
        text = path.read_text()
        fixture_directory = [
            _SignatureExtractor().visit(node)
            for node in ast.parse(text).body
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
            or (isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant))
        ]
        module = types.ModuleType(distribution)
        exec(ast.unparse(ast.Module(fixture_directory, [])), vars(module))
        return module

    return read_signatures


@pytest.fixture
def lgpio(real_signatures):
    real = real_signatures("lgpio", "lgpio.py")
    fake = create_autospec(real)
    fake.SET_PULL_UP, fake.FALLING_EDGE = real.SET_PULL_UP, real.FALLING_EDGE
    fake.error = type("error", (Exception,), {})
    return fake


@pytest.fixture
def picamera2(real_signatures):
    camera = real_signatures("picamera2", "picamera2/picamera2.py").Picamera2
    request = real_signatures("picamera2", "picamera2/request.py").CompletedRequest
    return types.SimpleNamespace(
        Picamera2=create_autospec(camera), request=create_autospec(request, instance=True)
    )
