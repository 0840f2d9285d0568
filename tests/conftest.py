import os
import shutil
import signal
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from optional_polars import skip_if_wanted

import nativeml


def pytest_runtest_setup(item):
    skip_if_wanted(item)


@pytest.fixture
def seeds(request):
    """Yields generators seeded by the test's name. NATIVEML_ROUNDS multiplies them."""
    rounds = int(os.environ.get("NATIVEML_ROUNDS", "1"))
    name = zlib.crc32(request.node.name.encode())
    return lambda count: (
        np.random.default_rng([name, index]) for index in range(count * rounds)
    )


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A real local Spark session that listens on the loopback interface only."""
    sql = pytest.importorskip("pyspark.sql", reason="pyspark is not installed")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java, which is not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # Workers must import the nativeml under test, installed or not.
        patch.setenv("PYTHONPATH", str(Path(nativeml.__file__).parents[1]), os.pathsep)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            # On tiny tables, optimising compilers cost more time than they save.
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        session = sql.SparkSession.builder.master("local[2]").config(map=settings)
        session = session.getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_raises():
    """A shell starts background jobs with SIGINT ignored, and Python leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
