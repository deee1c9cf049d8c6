"""Compile the kernels into the wheel. With LINALG_PCA_ALL_LEVELS=1, for every level of x86-64."""

import os
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        self.folder = tempfile.TemporaryDirectory()
        if version == "editable":  # Its sources change, and the kernels with them.
            return
        every_level = os.environ.get("LINALG_PCA_ALL_LEVELS") == "1"
        sys.path.insert(0, self.root)
        try:
            from linalg_pca.precompile import prebuild

            prebuild(Path(self.folder.name), every_level)
        except Exception as error:
            if every_level:  # Someone is making a release, and must know.
                raise
            self.app.display_warning(f"Some kernels will be compiled on first use: {error}")
        # The kernels serve one Python on one platform, and the wheel's tag must say so.
        build_data.update(pure_python=False, infer_tag=True)
        build_data["force_include"][self.folder.name] = "linalg_pca/kernels"

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
