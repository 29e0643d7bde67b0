version: v2
lint:
  use:
    - STANDARD
  # RPCs return the resource itself (Check and CheckStream both return CheckReport), as in
  # Google's API guidelines.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
