internal_sources += src/cuda/bounce_buffer.h
internal_sources += src/cuda/fold.h
internal_sources += src/cuda/gpu.h
internal_sources += src/cuda/gpu_memory.cpp
internal_sources += src/cuda/gpu_memory.h
internal_sources += src/cuda/host_copy.h
internal_sources += src/cuda/host_windows.cpp
internal_sources += src/cuda/host_windows.h

if HAVE_CUDA
internal_sources += src/cuda/cuda_gpu.cpp
internal_sources += src/cuda/device.cpp
internal_sources += src/cuda/device.h
internal_sources += src/cuda/driver.cpp
internal_sources += src/cuda/driver.h
internal_sources += src/cuda/ipc_block.cpp
internal_sources += src/cuda/ipc_block.h
internal_sources += src/cuda/kernels.cpp
internal_sources += src/cuda/kernels.h
internal_sources += src/cuda/program_copies.cpp
internal_sources += src/cuda/program_copies.h
internal_sources += src/cuda/ptx.cpp
internal_sources += src/cuda/ptx.h
internal_sources += src/cuda/range.cpp
internal_sources += src/cuda/range.h
internal_sources += src/cuda/stream.cpp
internal_sources += src/cuda/stream.h
else
internal_sources += src/cuda/no_cuda.cpp
endif
