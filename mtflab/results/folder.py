"""The names in a result's folder."""

RESULT_FILE = "result.nc"
MTF_FILE = "mtf.csv"
SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
RESULT_FILES = (MTF_FILE, SUMMARY_FILE, REPORT_FILE, RESULT_FILE)
UNMEASURED_FILE = "unmeasured.json"
