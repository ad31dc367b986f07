# The tests create runs, so they need a service of their own in GAINKEEPER_TEST_URL.
url <- Sys.getenv("GAINKEEPER_TEST_URL")
if (nzchar(url) && requireNamespace("tinytest", quietly = TRUE)) {
  Sys.setenv(GAINKEEPER_URL = url)
  tinytest::test_package("gainkeeper")
}
