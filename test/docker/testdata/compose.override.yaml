# The name of a stopped node is looked up nowhere beyond the test's network.
services:
  tally1: {dns: 127.0.0.1}
  tally2: {dns: 127.0.0.1}
  tally3: {dns: 127.0.0.1}
