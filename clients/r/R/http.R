# Requests, and retries through an outage.

gk_service <- function(url = Sys.getenv("GAINKEEPER_URL"), token = Sys.getenv("GAINKEEPER_TOKEN"),
                       timeout = 60, retry_for = 300) {
  if (!nzchar(url)) url <- "http://127.0.0.1:8000"
  if (!grepl("^https?://[^/@]+(/|$)", url)) {
    fail("The service's address must be a URL such as http://127.0.0.1:8000, without a password.")
  }
  token <- trimws(toString(token))
  if (grepl("[^!-~]", token, perl = TRUE)) fail("A token is one word of ASCII text. Copy it again.")
  url <- sub("/+$", "", url)
  settings <- list(url = url, token = token, timeout = timeout, retry_for = retry_for)
  structure(list2env(settings), class = "gk_service")
}

print.gk_service <- function(x, ...) {
  cat("<Gainkeeper service at ", x$url, ">\n", sep = "")
  invisible(x)
}

gk_request <- function(method, path, body = NULL, query = list(), service = gk_service()) {
  json <- if (!is.null(body)) to_json(as_object(body))
  repeatable <- method == "GET"
  invisible(request(service, method, path, json, query, repeatable = repeatable)$data)
}

run_path <- function(name, ...) {
  # Unescaped, a name of dots would be read as a step up the path.
  steps <- gsub(".", "%2E", curl::curl_escape(enc2utf8(c(name, ...))), fixed = TRUE)
  paste(c("/v1/runs", steps), collapse = "/")
}

# Gives the response as `text` and as `data`. A 200 is the service's only if it has the `field`.
request <- function(service, method, path, json = NULL, query = list(), form = NULL,
                    field = NULL, repeatable = TRUE) {
  query <- unlist(query)
  pairs <- paste0(names(query), "=", curl::curl_escape(enc2utf8(as.character(query))))
  url <- paste0(service$url, path, if (length(query)) paste0("?", paste(pairs, collapse = "&")))
  deadline <- Sys.time() + if (repeatable) service$retry_for else 0
  pause <- 0.05
  repeat {
    outcome <- attempt(url, new_request(service, method, json, form), field)
    if (is.null(outcome$outage)) {
      return(outcome)
    }
    trouble <- sprintf("The service at %s is unavailable. %s", service$url, outcome$outage)
    wait <- max(pause, outcome$retry_after, na.rm = TRUE)
    if (Sys.time() + wait > deadline) fail(trouble, "gainkeeper_unavailable")
    if (pause == 0.8) message(trouble, " Trying again.")
    Sys.sleep(wait)
    pause <- min(2 * pause, 2)
  }
}

new_request <- function(service, method, json, form) {
  # One handle keeps the connection open. A forked child must not share it.
  if (!identical(service$process, Sys.getpid())) {
    service$handle <- curl::new_handle()
    service$process <- Sys.getpid()
  }
  handle <- service$handle
  curl::handle_reset(handle)
  curl::handle_setopt(handle,
    customrequest = method, followlocation = FALSE, timeout_ms = round(1000 * service$timeout)
  )
  # A cluster's proxy cannot reach loopback, whatever the environment says.
  if (grepl("^https?://(127\\.[0-9.]+|localhost|\\[::1\\])([:/]|$)", service$url)) {
    curl::handle_setopt(handle, noproxy = "*")
  }
  headers <- list()
  if (nzchar(service$token)) headers$Authorization <- paste("Bearer", service$token)
  if (!is.null(json)) {
    headers[["Content-Type"]] <- "application/json"
    curl::handle_setopt(handle, copypostfields = enc2utf8(json))
  }
  if (!is.null(form)) curl::handle_setform(handle, .list = form)
  curl::handle_setheaders(handle, .list = headers)
}

# Only the service's own refusal is final. A proxy may say anything while the service restarts.
attempt <- function(url, handle, field) {
  response <- tryCatch(curl::curl_fetch_memory(url, handle), error = identity)
  if (inherits(response, "error")) {
    reason <- conditionMessage(response)
    if (grepl("certificate", reason, ignore.case = TRUE)) {
      fail(paste(reason, "For a private certificate, set CURL_CA_BUNDLE to its authority's file."))
    }
    return(list(outage = reason))
  }
  status <- response$status_code
  body <- read_body(response$content)
  if (status == 204 || status %in% 200:299 && !is.null(body) && all(field %in% names(body$data))) {
    return(body)
  }
  headers <- curl::parse_headers_list(response$headers)
  if (status %in% 300:399) {
    fail(sprintf("The address redirects to %s. Use that one.", toString(headers[["location"]])))
  }
  reason <- sprintf("HTTP %d from something other than Gainkeeper. Check the URL.", status)
  if (status >= 400 && length(body$data[["findings"]])) {
    findings <- findings_frame(body$data[["findings"]])
    reason <- paste(describe(findings), collapse = "\n")
    if (status < 500 && !status %in% c(408, 429)) {
      code <- findings$code[1]
      fail(reason, "gainkeeper_refused", status = status, code = code, findings = findings)
    }
  }
  list(outage = reason, retry_after = strtoi(headers[["retry-after"]], 10))
}

# NULL unless it is a JSON object.
read_body <- function(content) {
  tryCatch(
    {
      text <- `Encoding<-`(rawToChar(content), "UTF-8")
      data <- jsonlite::parse_json(text)
      if (is.list(data)) list(text = text, data = data)
    },
    error = function(cause) NULL
  )
}
