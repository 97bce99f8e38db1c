from cnnlab import PACKAGE
from support.imports import list_direct_imports

PUBLIC_NAMES = {"MlflowClient", "entities", "exceptions", "models", "pyfunc", "types"}


def test_no_other_module_imports_private_mlflow_modules():
    importing_files = {
        path.name
        for path in PACKAGE.rglob("*.py")
        for name in list_direct_imports(path)
        if (name.startswith("mlflow.") and name.split(".")[1] not in PUBLIC_NAMES)
        or (name == "sqlite3" and path.parent.name == "tracking")
    }
    assert importing_files == {"mlflow_internals.py"}
