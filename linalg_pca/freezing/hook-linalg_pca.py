"""What PyInstaller must bundle, and cannot find by following imports."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

# The report's template and the compiled kernels.
datas = collect_data_files("linalg_pca")
# Public names and file formats are imported on first use.
hiddenimports = collect_submodules("linalg_pca", lambda name: "freezing" not in name)
# The kernels are found by the digests of their sources.
module_collection_mode = "pyz+py"
