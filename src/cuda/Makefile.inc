internal_sources += src/cuda/gpu.h
internal_sources += src/cuda/host_windows.cpp
internal_sources += src/cuda/host_windows.h
internal_sources += src/cuda/shuttle.h

if HAVE_CUDA
internal_sources += src/cuda/cuda_gpu.cpp
internal_sources += src/cuda/device.cpp
internal_sources += src/cuda/device.h
internal_sources += src/cuda/driver.cpp
internal_sources += src/cuda/driver.h
internal_sources += src/cuda/range.cpp
internal_sources += src/cuda/range.h
internal_sources += src/cuda/stream.cpp
internal_sources += src/cuda/stream.h
else
internal_sources += src/cuda/no_cuda.cpp
endif
