"""Job matrices of Mellanox/ci-demo, the Jenkins library: reading, linting and converting them."""
