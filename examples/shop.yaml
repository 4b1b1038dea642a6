version: 1
name: Example Lens Service
address: |
  12 Example Street, Exampleton
  service@example.com
logo: logo.svg
signature: Checked by
footer: These figures describe this copy on this camera, on the day of the test.
