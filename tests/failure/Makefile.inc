# Failures of PEs and links, hang reports and checks.
