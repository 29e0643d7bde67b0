version: v2
lint:
  use:
    - STANDARD
  # RPCs return the resource itself (Check and CheckStream both return CheckReport), as in
  # Google's API guidelines.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
  # KeepTensors takes the resource itself, and GetKeptTensors names a report as GetReport does.
  ignore_only:
    RPC_REQUEST_STANDARD_NAME:
      - precision/v1/history.proto
breaking:
  use:
    - FILE
