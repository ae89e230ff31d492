name: disaggregated
description: Two MPI servers of two nodes each, beside a router and a client, as in disaggregated serving.

defaults:
  # On a cluster with modules, start with `module load openmpi`.
  setup: export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp

x-server: &server
  ranks: per-gpu
  mpi: pmix
  run: exec ./server "$SGATE_SERVICE" "$SGATE_SERVICE_PORT"
  ready: {port: $SGATE_SERVICE_PORT, timeout: 2m}

stages:
  build:
    time: 5m
    run: mpicc -o server server.c
    artifacts: server

  serve:
    needs: build
    nodes: 3
    gpus: 2
    time: 10m
    services:                 # the servers share node 1, where each gets one of the two GPUs
      context: {<<: *server, nodes: [0, 1], gpus: 1}
      generation: {<<: *server, nodes: [2, 1], gpus: 1}
      router:                 # without `mpi`, or a library that it imports might start MPI
        gpus: 0
        run: exec python3 router.py
        ready: {http: "http://127.0.0.1:$SGATE_SERVICE_PORT/health"}
    steps:
      - {name: client, node: 2, run: python3 client.py}
      - restart: generation
      - {name: client again, node: 2, run: python3 client.py}
