/* A native add-on whose callBack(function) calls the function. */
#include <node_api.h>

static napi_value addon_call_back(napi_env env, napi_callback_info info)
{
	napi_value function, self, result = NULL;
	size_t count = 1;

	napi_get_cb_info(env, info, &count, &function, &self, NULL);
	napi_call_function(env, self, function, 0, NULL, &result);
	return result;
}

NAPI_MODULE_INIT()
{
	napi_value function;

	napi_create_function(env, NULL, 0, addon_call_back, NULL, &function);
	napi_set_named_property(env, exports, "callBack", function);
	return exports;
}
