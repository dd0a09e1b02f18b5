# Only Spack has these modules.
# mypy: ignore-errors
from pathlib import Path

from spack.package import depends_on, filter_compiler_wrappers, variant, version
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage


class Transom(AutotoolsPackage):
    """An OpenSHMEM 1.6 runtime over shared memory, RDMA verbs and TCP."""

    # The clone that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    variant("verbs", default=True, description="Move data by RDMA verbs")
    variant("cuda", default=False, description="Allow a symmetric heap in GPU memory")
    variant("fortran", default=True, description="Build the shmem module and oshfort")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("autoconf", type="build")
    depends_on("automake", type="build")
    depends_on("libtool", type="build")
    depends_on("m4", type="build")
    depends_on("pkgconfig", type="build")

    depends_on("elfutils")
    depends_on("hwloc@2:")
    # oshrun starts its launcher.
    depends_on("mpi", type=("build", "link", "run"))
    depends_on("rdma-core@35:", when="+verbs")
    # The build takes only cuda.h. The driver is loaded at run time.
    depends_on("cuda", type="build", when="+cuda")

    build_directory = "spack-build"

    # Spack's own compiler wrappers work only during a build.
    filter_compiler_wrappers("transom-osh*", "transom-shmem*", relative_root="bin")

    def configure_args(self):
        return [
            f"MPICC={self.spec['mpi'].mpicc}",
            *self.with_or_without("verbs"),
            *self.with_or_without("cuda", activation_value="prefix"),
            *self.enable_or_disable("fortran"),
        ]

    def setup_dependent_build_environment(self, env, dependent_spec):
        for language in ("cc", "cxx", "fc"):
            compiler = getattr(dependent_spec.package.module, f"spack_{language}", None)
            if compiler:
                env.set(f"SHMEM_{language.upper()}", compiler)
