"""JAX's arrays. The environment that has PyTorch has JAX too."""

import sys

import pytest

from support.programs import run

# It has a process of its own, as the number of devices is fixed when JAX starts.
PROGRAM = """
import sys
import jax, jax.numpy as jnp, numpy as np, pytest
from precision_client import Client, InputError, testing

golden = np.random.default_rng(1).standard_normal((64, 48), np.float32)
mesh = jax.sharding.Mesh(np.array(jax.devices()), ["rows"])
shards = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
client = Client(sys.argv[1] or None)
for dtype in (jnp.float32, jnp.bfloat16):
    whole = jnp.asarray(golden, dtype)
    for actual in (whole, jax.device_put(whole, shards)):
        assert client.check(actual, golden, standard="roundoff")
        assert not client.check(actual.at[40, 3].add(1), golden, standard="roundoff")
        testing.assert_close(actual, whole + 0)
        with pytest.raises(AssertionError):
            testing.assert_close(actual, -whole)
assert len(actual.devices()) == 4
whole.delete()
with pytest.raises(InputError, match="deleted"):
    client.check(whole, golden)
"""


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("served", [False, True])
def test_an_array_is_read_whether_or_not_it_is_sharded(server, served):
    env = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4", "JAX_PLATFORMS": "cpu"}
    run(sys.executable, "-c", PROGRAM, server.address if served else "", env=env)
