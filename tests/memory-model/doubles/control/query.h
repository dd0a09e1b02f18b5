#include "memory-model/doubles/neighbours.h"
