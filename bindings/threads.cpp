// Lets web/binary/ hand worker threads to the kernels' pool.
